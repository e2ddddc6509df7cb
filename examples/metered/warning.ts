import { calendarQuota, createLimiter } from 'headgate';
import type { RateLimitMiddleware } from 'headgate/express';
import type { Customer, FindCustomer } from './customers.js';
import { billingPeriod, monthlyTokens } from './plans.js';

/** Tells a customer that they have used most of their tokens, as by email. */
export type SendWarning = (customer: Customer, usage: { used: number; limit: number }) => Promise<void>;

/** Warns a customer who has used 80% of their tokens: once in a billing period, however many processes there are. */
export function warnAt80Percent(meter: RateLimitMiddleware, findCustomer: FindCustomer, send: SendWarning): void {
  const { store } = meter;
  // The meter's own count includes the estimates of requests under way. This one gets only true costs.
  const settled = createLimiter({ name: 'settled-tokens', store, limit: 'unlimited' });
  // While the store is down, a process cannot know whether another has sent the warning. So it sends none.
  const warnings = createLimiter({ name: 'warnings', store, limit: 'unlimited', onStoreError: 'deny' });

  meter.on('settle', async ({ id, cost }) => {
    const customer = id === undefined ? undefined : await findCustomer(id);
    if (customer === undefined) return;
    const period = billingPeriod(customer);
    const tokens = calendarQuota({ ...period, limit: monthlyTokens(customer).size, soft: true });
    const { used, limit } = await settled.consume(customer.id, { cost, limit: tokens });
    if (used < 0.8 * limit) return;

    const turn = await warnings.consume(customer.id, { limit: calendarQuota({ ...period, limit: 1 }) });
    if (!turn.allowed) return;
    try {
      await send(customer, { used, limit });
    } catch (error) {
      await warnings.refund(turn); // the customer's next request tries again
      console.error('A usage warning could not be sent.', error);
    }
  });
}
