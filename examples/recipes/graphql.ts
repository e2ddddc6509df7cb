import { GraphQLError, type GraphQLFieldResolver } from 'graphql';
import type { Limiter } from 'headgate';

/** Your GraphQL context must say who is asking: the user's id, or `addressKey(req.ip)`. */
type Resolver = GraphQLFieldResolver<unknown, { client: string }>;

/** Charges each run of a resolver, so aliases and batched operations each count. */
export function limitResolver(limiter: Limiter, resolve: Resolver): Resolver {
  return async (source, args, context, info) => {
    const { allowed, retryAfterMs } = await limiter.consume(context.client);
    if (allowed) return resolve(source, args, context, info);
    throw new GraphQLError('Rate limit exceeded.', { extensions: { code: 'RATE_LIMITED', retryAfterMs } });
  };
}
