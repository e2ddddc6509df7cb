// Stand-ins for an application's database and sign-in. Every credential here is public: never deploy them.
import type { NextFunction, Request, Response } from 'express';

/** A signed-in user. */
export interface User {
  id: string;
  plan: string;
}

declare global {
  namespace Express {
    interface Request {
      user?: User;
    }
  }
}

const USERS_BY_KEY = new Map(
  ['free', 'starter', 'pro', 'enterprise', 'support'].map((plan) => [`demo-${plan}`, { id: `${plan}-user`, plan }]),
);

/** The owner of a key such as `demo-pro`. */
export async function findByKey(key: string): Promise<User | undefined> {
  return USERS_BY_KEY.get(key);
}

/** Sets `req.user` from a key sent as the Basic user name, which both `curl -u demo-pro:` and a browser can do. */
export function signIn(req: Request, _res: Response, next: NextFunction): void {
  const encoded = /^Basic (.+)/i.exec(req.get('authorization') ?? '')?.[1] ?? '';
  req.user = USERS_BY_KEY.get(Buffer.from(encoded, 'base64').toString().split(':')[0]);
  next();
}

/** Answers 401 unless someone is signed in. */
export function requireUser(req: Request, res: Response, next: NextFunction): void {
  if (req.user) next();
  else res.status(401).set('WWW-Authenticate', 'Basic realm="demo"').json({ error: 'Sign in with a demo key.' });
}

/** Whether these are the one demo login. */
export function checkPassword(email: string, password: unknown): boolean {
  return email === 'demo@example.com' && password === 'demo-password';
}

/** Where a real application would ask its CAPTCHA provider. */
export async function solvedCaptcha(req: Request): Promise<boolean> {
  return req.body?.captcha === 'demo-captcha';
}
