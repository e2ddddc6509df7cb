import { invalid } from '../common/errors.js';
import { pathOf } from '../common/url.js';
import { textOf, toText } from '../limiter/input.js';
import { UNKNOWN_ADDRESS } from './identity/address.js';
import { idClient, notACaller } from './identity/client-key.js';
import type { AddressFinder, MissingAddress } from './identity/proxy.js';
import type { Reader } from './reader.js';
import { overridingMethods } from './rules/method-override.js';
import type { Caller, RequestContext } from './types.js';
import { isNothing } from './user-input.js';

/** How one middleware reads its requests. */
export interface ContextSettings<Req> {
  readonly reader: Reader<Req>;
  readonly findAddress: AddressFinder<Req>;
  readonly keyAddress: (address: string | undefined) => string;
  readonly onMissingAddress: MissingAddress;
}

/** One request as callbacks see it. Nothing is worked out until it is read. */
export class LazyContext<Req> implements RequestContext {
  readonly method: string;
  id: string | undefined = undefined;
  tier: string | undefined = undefined;
  readonly #settings: ContextSettings<Req>;
  readonly #request: Req;
  /** The result of the `address` option. */
  #optionAddress: string | undefined;
  #path: string | undefined;
  #fullAddress: string | undefined;
  #address: string | undefined;
  #overridingMethods: readonly string[] | undefined;
  #isAddressLost = false;

  constructor(settings: ContextSettings<Req>, request: Req) {
    this.method = settings.reader.method(request);
    this.#settings = settings;
    this.#request = request;
  }

  get request(): Req {
    return this.#request;
  }

  get reader(): Reader<Req> {
    return this.#settings.reader;
  }

  get path(): string {
    this.#path ??= pathOf(this.reader.target(this.#request));
    return this.#path;
  }

  get address(): string {
    if (this.#address === undefined) {
      this.#address = this.#settings.keyAddress(this.fullAddress);
      if (this.#address === UNKNOWN_ADDRESS && !this.#isAddressLost) this.#settings.onMissingAddress.warn();
    }
    return this.#address;
  }

  // A getter, so that `{ header }` can be taken from the context and called alone.
  get header(): (name: string) => string | undefined {
    return (name) => this.reader.header(this.#request, name.toLowerCase());
  }

  /** The client's address as it was written, before it is keyed. */
  get fullAddress(): string | undefined {
    const address = this.pinAddress();
    if (address) return address;
    const cause = this.reader.peer?.(this.#request) ? undefined : this.reader.whyNoPeer?.(this.#request);
    if (cause === 'closed') this.#isAddressLost = true;
    else if (cause === 'unsupported') this.#settings.onMissingAddress.unsupported();
    return undefined;
  }

  /** Whether the address was needed, but the client had hung up before it could be read. */
  get isAddressLost(): boolean {
    return this.#isAddressLost;
  }

  /** The methods that the request asks to be treated as, besides its own. */
  get overridingMethods(): readonly string[] {
    this.#overridingMethods ??= overridingMethods(this.reader, this.#request);
    return this.#overridingMethods;
  }

  /** Reads the address now, and keeps it. Call it before any wait, because a connection that closes loses its address. */
  pinAddress(): string | undefined {
    this.#fullAddress ||=
      this.reader.givenAddress?.(this.#request) ?? this.#settings.findAddress(this.#request, this.#optionAddress);
    return this.#fullAddress;
  }

  /** Whether the client's address is that of the connection, and not one from a forwarding header. */
  get isFromPeer(): boolean {
    return this.fullAddress === (this.#optionAddress ?? this.reader.peer?.(this.#request));
  }

  /** What a rule counts by when it has no `key`. */
  get client(): string {
    if (this.isPreflight) return `preflight:${this.address}`;
    return this.id === undefined ? this.address : idClient(this.id);
  }

  /** Whether it is a CORS preflight, in which a browser asks whether it may send a request. */
  get isPreflight(): boolean {
    return this.method === 'OPTIONS' && hasPreflightForm(this.header);
  }

  /** Takes the result of the `address` option. */
  setPeer(address: unknown): void {
    if (isNothing(address)) return;
    if (typeof address !== 'string') {
      throw invalid('INVALID_OPTION', "address's result", address, 'Give the address as a string, or nothing.');
    }
    this.#optionAddress = address;
    // An address that was pinned while the option's promise was pending was read without it.
    this.#fullAddress = undefined;
  }

  /** Takes the result of `identify`. */
  setCaller(caller: unknown): void {
    if (isNothing(caller)) return;
    if (typeof caller !== 'object' || !('id' in caller)) throw notACaller();
    const { id, tier } = caller as Caller;
    if (!isNothing(id)) this.id = toText("identify's id", id);
    if (isNothing(tier)) return;
    this.tier = textOf(tier);
    if (this.tier === undefined) {
      throw invalid('INVALID_OPTION', "identify's tier", tier, 'Give a string, an integer, or nothing.');
    }
  }

  /** A plain copy of the context, with `more`. */
  with<More extends object>(more: More): RequestContext & More {
    const { address, method, path, header, id, tier } = this;
    return { address, method, path, header, id, tier, ...more };
  }
}

/** A request with a body is no preflight: it could reach a handler that takes any method, and so avoid `key`. */
function hasPreflightForm(header: RequestContext['header']): boolean {
  const hasBody = Number(header('content-length')) > 0 || header('transfer-encoding') !== undefined;
  return !hasBody && header('origin') !== undefined && header('access-control-request-method') !== undefined;
}
