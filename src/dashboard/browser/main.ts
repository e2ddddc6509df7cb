import type { State, Timeline } from '../protocol.js';
import { ask, keepToken, TokenNeeded } from './api.js';
import { timeChart } from './chart.js';
import { byId } from './dom.js';
import { showOverview } from './overview.js';
import { offerRules } from './support.js';

const REFRESH_MS = 1000;

const draw = timeChart(byId('chart'), [
  { label: 'Allowed', color: '--allowed' },
  { label: 'Refused', color: '--refused' },
]);

function showStatus(text: string, tone: string): void {
  Object.assign(byId('status'), { textContent: text, className: `badge ${tone}` });
}

function showView(signedIn: boolean): void {
  byId('live').hidden = !signedIn;
  byId('sign-in').hidden = signedIn;
}

/** Refreshes the page, and goes on doing so. Gives false, and stops, when it needs a token. */
async function refresh(): Promise<boolean> {
  try {
    const state = await ask<State>({ action: 'state' });
    showView(true);
    showStatus('Live', 'allowed');
    showOverview(state);
    offerRules(state.rules);
    // The present second is not over, and would show as a dip.
    draw(state.timeline.map((column) => column.slice(0, -1)) as Timeline);
  } catch (error) {
    if (error instanceof TokenNeeded) {
      showView(false);
      showStatus('Signed out', 'muted');
      return false;
    }
    showStatus(`Not updating: ${(error as Error).message}`, 'refused');
  }
  setTimeout(refresh, REFRESH_MS);
  return true;
}

byId('sign-in').onsubmit = async (event) => {
  event.preventDefault();
  keepToken(byId<HTMLInputElement>('token').value.trim());
  byId('wrong-token').hidden = await refresh();
};

void refresh();
