/** How one limit stands. */
export interface Usage {
  name: string;
  used: number;
  limit: number;
  overage: number;
  clears_in_seconds: number;
}

/** The usage as a page. Nothing on it comes from the client, so nothing needs escaping. */
export function usagePage(usage: Usage[]): string {
  return `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>Usage</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui }
  body { max-width: 30rem; margin: 3rem auto; padding: 0 1rem }
  label { display: block; margin-block: 1.5rem }
  meter { width: 100% }
</style>
<h1>Usage</h1>
${usage.map(gauge).join('\n')}`;
}

function gauge({ name, used, limit, overage }: Usage): string {
  const text = `${figure(used)} of ${figure(limit)} ${name.replaceAll('-', ' ')}`;
  const extra = overage > 0 ? `, of which ${figure(overage)} are billed as overage` : '';
  return `<label>${text}${extra} <meter value="${used}" max="${limit}"></meter></label>`;
}

function figure(count: number): string {
  return count.toLocaleString('en');
}
