// A stand-in for the application's own table of customers.
import type { RequestHandler } from 'express';

/** One row of the table. */
export interface Customer {
  id: string;
  plan: 'free' | 'pro' | 'enterprise';
  subscribedAt: Date;
  /** Tokens a month, if this customer has agreed on another number than the plan's. */
  monthlyTokens?: number;
}

/** Reads a customer's row. A real application would ask its database, through a short-lived cache. */
export type FindCustomer = (id: string) => Promise<Customer | undefined>;

declare global {
  namespace Express {
    interface Request {
      /** Set by {@link loadCustomer}. */
      customer: Customer;
    }
  }
}

const DEMO_CUSTOMERS: Customer[] = [
  { id: 'free-user', plan: 'free', subscribedAt: new Date('2025-01-31T09:30:00Z') },
  { id: 'starter-user', plan: 'free', subscribedAt: new Date('2025-06-05T00:00:00Z'), monthlyTokens: 25_000 },
  { id: 'pro-user', plan: 'pro', subscribedAt: new Date('2025-03-20T16:00:00Z') },
  { id: 'enterprise-user', plan: 'enterprise', subscribedAt: new Date('2024-11-01T00:00:00Z') },
];

/** The demo's {@link FindCustomer}. */
export const findDemoCustomer: FindCustomer = async (id) => DEMO_CUSTOMERS.find((customer) => customer.id === id);

/** Sets `req.customer` for the signed-in user, or answers 403 if that user is not a customer. */
export function loadCustomer(findCustomer: FindCustomer): RequestHandler {
  return async (req, res, next) => {
    const customer = req.user && (await findCustomer(req.user.id));
    if (!customer) return res.status(403).json({ error: 'This account has no subscription.' });
    req.customer = customer;
    return next();
  };
}
