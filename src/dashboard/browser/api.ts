import type { Command } from '../protocol.js';

const TOKEN_ITEM = `headgate-token:${location.pathname}`;
const TIMEOUT_MS = 10_000;

/** The server wants a token, or another one. */
export class TokenNeeded extends Error {}

/** Keeps the token for this tab. Unlike a cookie, it goes out only when this page sends it. */
export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN_ITEM, token);
}

/** Runs a command on the server. Rejects with the server's own words when that fails. */
export async function ask<Answer>(command: Command): Promise<Answer> {
  const response = await fetch(location.origin + location.pathname, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', 'Headgate-Token': sessionStorage.getItem(TOKEN_ITEM) ?? '' },
    body: JSON.stringify(command),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 401) throw new TokenNeeded('Sign in again.');
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  return answer;
}
