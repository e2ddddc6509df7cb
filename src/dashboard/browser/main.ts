import { ask, keepToken, TokenNeeded } from './api.js';
import { listBlocks, showBlocks } from './blocks.js';
import { changeClient, refreshClient, showClient } from './client.js';
import { confirmChange, type Proposal } from './confirm.js';
import { byId, render } from './dom.js';
import { showOverview } from './overview.js';

const REFRESH_MS = 1000;

let isPaused = false;

function showStatus(text: string, tone: string): void {
  render(byId('status'), text);
  byId('status').className = `badge ${tone}`;
}

function showView(signedIn: boolean): void {
  if (signedIn && byId('live').hidden) void listBlocks();
  byId('live').hidden = !signedIn;
  byId('pause').hidden = !signedIn;
  byId('sign-in').hidden = signedIn;
}

async function refresh(): Promise<void> {
  refreshClient();
  const overview = await ask({ action: 'overview' });
  if (isPaused) return;
  showView(true);
  showStatus('Live', 'allowed');
  showOverview(overview);
  showBlocks();
}

/** Refreshes the page, and goes on doing so. Gives false, and stops, when it needs a token. */
async function keepRefreshing(): Promise<boolean> {
  try {
    if (!isPaused && !document.hidden) await refresh();
  } catch (error) {
    if (error instanceof TokenNeeded) {
      showView(false);
      showStatus('Signed out', 'muted');
      return false;
    }
    showStatus(`Not updating. ${(error as Error).message}`, 'refused');
  }
  setTimeout(keepRefreshing, REFRESH_MS);
  return true;
}

async function actOn(intent: Proposal | { action: 'lookup'; query: string }): Promise<void> {
  if (intent.action === 'lookup') return showClient(intent.query);
  const change = await confirmChange(intent);
  if (change === undefined) return;
  await changeClient(change);
  await listBlocks();
}

byId('sign-in').onsubmit = async (event) => {
  event.preventDefault();
  keepToken(byId<HTMLInputElement>('token').value.trim());
  byId('wrong-token').hidden = await keepRefreshing();
};

byId('search').onsubmit = (event) => {
  event.preventDefault();
  const query = byId<HTMLInputElement>('query').value.trim();
  if (query !== '') void showClient(query);
};

byId('live').onclick = ({ target }) => {
  const intent = (target as HTMLElement).dataset.intent;
  if (intent !== undefined) void actOn(JSON.parse(intent));
};

byId('pause').onclick = () => {
  isPaused = !isPaused;
  render(byId('pause'), isPaused ? 'Resume' : 'Pause');
  showStatus(isPaused ? 'Paused' : 'Connecting', isPaused ? 'caution' : 'muted');
};

void keepRefreshing();
