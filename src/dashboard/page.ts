import { createHash } from 'node:crypto';
import { PAGE_SCRIPT, STYLES } from './assets.js';

const LOGO =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' aria-hidden='true'><rect width='24' height='24' rx='6' fill='#0b7f6b'/><path d='M7 5v14M17 5v14M7 10h10M10 15h4' stroke='#fff' stroke-width='2.4' stroke-linecap='round'/></svg>";

/** The whole page. It holds no data, so it is the same for everyone and needs no token. */
export const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Headgate</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(LOGO)}">
<style>${STYLES}</style>

<header class="top">
  ${LOGO}<h1>Headgate</h1><span class="muted">This process, over the last 10 minutes</span>
  <span id="status" class="badge muted" role="status">Connecting</span>
</header>

<main id="sign-in" class="narrow" hidden>
  <section class="card">
    <h2>Sign in</h2><p>The token is kept in this tab only.</p>
    <form>
      <label class="wide">Admin token <input id="token" type="password" pattern="[ -~]+" required></label>
      <button class="primary">Sign in</button>
    </form>
    <p id="wrong-token" class="answer refused" role="alert" hidden>That is not the token.</p>
  </section>
</main>

<main id="live" hidden>
  <div id="tiles" class="tiles"></div>

  <section class="card">
    <h2>Traffic</h2><p>Requests a second.</p>
    <div id="chart"></div>
  </section>

  <section class="card">
    <h2>Rules</h2><p>A shadow rule refuses nobody: its count is of those that it would have refused.</p>
    <table>
      <thead><tr><th>Rule<th>Covers<th>Allows<th class="num">Within limit<th class="num">Refused<th>Share refused</thead>
      <tbody id="rules"></tbody>
    </table>
  </section>

  <section class="card">
    <h2>Most refused clients</h2>
    <p>One long bar points to one heavy client. Many short ones point to a limit that is too low.</p>
    <table id="client-table">
      <thead><tr><th>Client<th>Rule<th>Last request<th>From<th class="num">Refused<th>Share of rule's refusals<td hidden></thead>
      <tbody id="clients"></tbody>
    </table>
    <p id="no-clients" class="answer muted">Nobody has been refused.</p>
  </section>

  <section id="support" class="card">
    <h2>Look up a client</h2><p>See where it stands under a rule, then reset or block it. Looking charges nothing.</p>
    <form id="look-up">
      <label>Rule <select id="rule"></select></label>
      <label id="tier-label">Tier <select id="tier"></select></label>
      <label id="route-label">Route <input id="route" placeholder="All" autocomplete="off"></label>
      <label>By <select id="by">
        <option value="address">Address<option value="id">Caller's id<option value="key">Rule's key<option value="client">Client, as listed
      </select></label>
      <label class="wide">Client <input id="value" autocomplete="off" spellcheck="false" required></label>
      <button class="primary">Look up</button>
    </form>
    <p id="problem" class="answer refused" role="alert" hidden></p>
    <div id="client" class="answer" hidden>
      <h2 id="who"></h2>
      <div id="standing" role="status"></div>
      <table>
        <thead><tr><th>Limit<th colspan="2">Remaining<th>Full again</thead>
        <tbody id="limits"></tbody>
      </table>
      <form>
        <button id="reset" type="button">Reset and unblock</button>
        <button id="block" type="button" class="refused">Block for</button>
        <select id="duration" aria-label="Block for">
          <option>15 minutes<option>1 hour<option>1 day<option>7 days<option>30 days
        </select>
      </form>
    </div>
  </section>
</main>

<script>${PAGE_SCRIPT}</script>
</html>
`;

function sourceOf(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** The page runs its own script and no other, talks only to its own server, and cannot be framed. */
export const PAGE_HEADERS = {
  'Content-Type': 'text/html; charset=utf-8',
  'Content-Security-Policy': [
    "default-src 'none'",
    `script-src ${sourceOf(PAGE_SCRIPT)}`,
    `style-src ${sourceOf(STYLES)}`,
    'img-src data:',
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  // Under an application's `no-referrer`, some browsers would hide the Origin of the page's own commands.
  'Referrer-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
  'Cache-Control': 'no-store',
};
