import { createHash } from 'node:crypto';
import { PAGE_SCRIPT, PAGE_STYLES } from './assets.js';

const LOGO =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' aria-hidden='true'><rect width='24' height='24' rx='6' fill='#0b7f6b'/><path d='M7 5v14M17 5v14M7 10h10M10 15h4' stroke='#fff' stroke-width='2.4' stroke-linecap='round'/></svg>";

/** The whole page. It holds no data, so it is the same for everyone and needs no token. */
export const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Headgate</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(LOGO)}">
<style>${PAGE_STYLES}</style>

<header class="top">
  ${LOGO}<h1>Headgate</h1><span id="process" class="muted"></span>
  <span id="status" class="badge muted" role="status">Connecting</span>
  <button id="pause" type="button" hidden>Pause</button>
</header>

<main id="sign-in" class="narrow" hidden>
  <section class="card">
    <h2>Sign in</h2><p>The token is kept in this tab only.</p>
    <form>
      <label class="wide">Admin token <input id="token" type="password" pattern="[ -~]+" required></label>
      <button class="primary">Sign in</button>
    </form>
    <p id="wrong-token" class="notice refused" role="alert" hidden>That is not the token.</p>
  </section>
</main>

<main id="live" hidden>
  <div id="outages" role="alert"></div>

  <section id="lookup" class="card">
    <div class="heading"><h2>Look up a client</h2><span class="scope" data-store-scope></span></div>
    <form id="search" role="search">
      <label class="wide">Address, id or key
        <input id="query" autocomplete="off" autocapitalize="none" spellcheck="false" required
          placeholder="203.0.113.7, acme, or an API key">
      </label>
      <button class="primary">Look up</button>
    </form>
    <div id="result" tabindex="-1">
      <div id="outcome" role="status"></div>
      <div id="client"></div>
    </div>
  </section>

  <div id="tiles" class="tiles"></div>

  <div class="columns">
    <section class="card">
      <div class="heading"><h2>Most refused clients</h2><span class="scope">This process, last 10 minutes</span></div>
      <p class="hint">A bar is the client's share of its rule's refusals. Many short bars suggest a limit that is too low.</p>
      <ul id="clients" class="rows"></ul>
    </section>

    <section class="card">
      <div class="heading"><h2>Blocked clients</h2><span class="scope" data-store-scope></span></div>
      <div class="row hint"><span id="listed-at"></span><button id="list-blocks" type="button">List again</button></div>
      <div id="block-problems" role="status"></div>
      <ul id="blocks" class="rows"></ul>
    </section>
  </div>

  <section class="card">
    <div class="heading"><h2>Requests a second</h2><span class="scope">This process, last 10 minutes</span></div>
    <p id="counted-twice" class="hint" hidden>A request is counted once by each middleware that it meets.</p>
    <div id="chart"></div>
  </section>

  <section class="card">
    <div class="heading"><h2>Rules</h2><span class="scope">This process, last 10 minutes</span></div>
    <ul id="rules" class="rows"></ul>
  </section>
</main>

<dialog id="confirm" class="card" aria-labelledby="confirm-title" aria-describedby="confirm-text">
  <h2 id="confirm-title"></h2><p id="confirm-text"></p>
  <form id="confirm-form">
    <label id="duration-label" class="wide">For how long <select id="duration">
      <option>15 minutes<option>1 hour<option>1 day<option>7 days<option>30 days
    </select></label>
    <button id="cancel" type="button" autofocus>Cancel</button>
    <button id="proceed" class="primary"></button>
  </form>
</dialog>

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
    `style-src ${sourceOf(PAGE_STYLES)}`,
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
