// The CommonJS entry. What `require` gives is the function itself, and carries every export as a property.
import api = require('./index.js');

const rateLimit = Object.assign(
  (options?: Partial<api.Options>): api.RateLimitRequestHandler => api.rateLimit(options),
  api,
);

// `export =` takes no other exports, so the types join it by name.
declare namespace rateLimit {
  export type AugmentedRequest = api.AugmentedRequest;
  export type ClientRateLimitInfo = api.ClientRateLimitInfo;
  export type DraftHeadersVersion = api.DraftHeadersVersion;
  export type EnabledValidations = api.EnabledValidations;
  export type IncrementCallback = api.IncrementCallback;
  export type IncrementResponse = api.IncrementResponse;
  export type LegacyStore = api.LegacyStore;
  export type Logger = api.Logger;
  export type LoggerFn = api.LoggerFn;
  export type MemoryStore = api.MemoryStore;
  export type Options = api.Options;
  export type RateLimitExceededEventHandler = api.RateLimitExceededEventHandler;
  export type RateLimitInfo = api.RateLimitInfo;
  export type RateLimitRequestHandler = api.RateLimitRequestHandler;
  export type RedisReply = api.RedisReply;
  export type RedisStore = api.RedisStore;
  export type RedisStoreOptions = api.RedisStoreOptions;
  export type SendCommandClusterDetails = api.SendCommandClusterDetails;
  export type SendCommandClusterFn = api.SendCommandClusterFn;
  export type SendCommandFn = api.SendCommandFn;
  export type Store = api.Store;
  export type ValueDeterminingMiddleware<Value> = api.ValueDeterminingMiddleware<Value>;
}

export = rateLimit;
