import type { Request, RequestHandler } from 'express';
import { z } from 'zod';
import { type Model, tokenize } from './model.js';

const Completion = z.object({
  prompt: z.string(),
  max_tokens: z.int().min(1).max(8000).default(256),
  stream: z.boolean().default(false),
});

/** The most that a request can use. One that will be rejected uses no tokens, but still counts as a request. */
export function estimateTokens(req: Request): number {
  const { data } = Completion.safeParse(req.body);
  return data ? tokenize(data.prompt).length + data.max_tokens : 0;
}

/** Answers a prompt, whole or as server-sent events, and replaces the estimate with the tokens really used. */
export function complete(model: Model): RequestHandler {
  return async (req, res) => {
    const { data, error } = Completion.safeParse(req.body);
    if (error) return res.status(400).json({ error: z.prettifyError(error) });

    const promptTokens = tokenize(data.prompt).length;
    const answer: string[] = [];
    if (data.stream) res.type('text/event-stream');
    try {
      for await (const token of model(data.prompt, data.max_tokens)) {
        answer.push(token);
        if (res.destroyed) break;
        if (data.stream) res.write(event({ token }));
      }
    } finally {
      // Also when the model fails or the client leaves: the caller pays for what was made, and no more.
      await req.rateLimit?.settle(promptTokens + answer.length);
    }
    const usage = { total_tokens: promptTokens + answer.length };
    return data.stream ? res.end(event({ usage })) : res.json({ text: answer.join(' '), usage });
  };
}

function event(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}
