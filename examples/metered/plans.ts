import { type CalendarQuotaOptions, calendarQuota, concurrency, type Limit } from 'headgate';
import type { Customer } from './customers.js';

const PLANS = {
  free: { monthlyTokens: 10_000, streams: 1, billsOverage: false },
  pro: { monthlyTokens: 1_000_000, streams: 5, billsOverage: false },
  enterprise: { monthlyTokens: 20_000_000, streams: 50, billsOverage: true },
};

/** The period that a customer pays for. It begins on the day and time of their subscription. */
export function billingPeriod({ subscribedAt }: Customer): Pick<CalendarQuotaOptions, 'per' | 'anchor'> {
  return { per: 'month', anchor: subscribedAt };
}

/** A customer's tokens for each billing period: their own number if they have one, else their plan's. */
export function monthlyTokens(customer: Customer): Limit {
  const plan = PLANS[customer.plan];
  const limit = customer.monthlyTokens ?? plan.monthlyTokens;
  return calendarQuota({ name: 'tokens-a-month', limit, soft: plan.billsOverage, ...billingPeriod(customer) });
}

/** How many answers a customer may have streaming at one time. */
export function openStreams({ plan }: Customer): Limit {
  return concurrency({ name: 'open-streams', limit: PLANS[plan].streams });
}
