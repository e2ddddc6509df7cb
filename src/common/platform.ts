/**
 * Whether this runs on Cloudflare Workers. There, a request's timers and promises end with it, so no request may wait
 * on another's. The clock also stands still while code runs.
 */
export function isOnWorkers(): boolean {
  return globalThis.navigator?.userAgent === 'Cloudflare-Workers';
}
