import type { Request, RequestHandler } from 'express';
import type { RateLimitMiddleware } from 'headgate/express';

/** Asks for a CAPTCHA after three failures. Mount it between the login guard and the login handler. */
export function captchaCheck(guard: RateLimitMiddleware, solved: (req: Request) => Promise<boolean>): RequestHandler {
  return async (req, res, next) => {
    const { limit, remaining } = await guard.peek('pair', { request: req });
    const failures = limit - remaining - 1; // the guard has already charged this attempt
    if (failures < 3 || (await solved(req))) next();
    else res.status(403).json({ error: 'Solve the CAPTCHA.', captcha: true });
  };
}
