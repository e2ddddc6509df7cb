import type { Answers, PageCommand } from '../protocol.js';

const TOKEN_ITEM = `headgate-token:${location.pathname}`;
const TIMEOUT_MS = 10_000;
/** Listing and changing blocks can read through a whole database. */
const SLOW_TIMEOUT_MS = 120_000;

/** The server wants a token, or another one. */
export class TokenNeeded extends Error {}

/** Keeps the token for this tab. Unlike a cookie, it goes out only when this page sends it. */
export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN_ITEM, token);
}

/** Runs a command on the server. If that fails, it rejects with a message for the visitor. */
export async function ask<Asked extends PageCommand>(command: Asked): Promise<Answers[Asked['action']]> {
  const isQuick = command.action === 'overview' || command.action === 'lookup';
  const response = await fetch(location.origin + location.pathname, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', 'Headgate-Token': sessionStorage.getItem(TOKEN_ITEM) ?? '' },
    body: JSON.stringify(command),
    signal: AbortSignal.timeout(isQuick ? TIMEOUT_MS : SLOW_TIMEOUT_MS),
  }).catch(() => Promise.reject(new Error('The server did not answer.')));
  if (response.status === 401) throw new TokenNeeded('Sign in again.');
  // A proxy's error page is not JSON.
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  throw new Error(answer?.message ?? `The server gave an unexpected answer, with status ${response.status}.`);
}
