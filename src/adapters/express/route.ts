import type { Request } from 'express';

// Express names a request's route only once it is there, and never with the patterns of the routers above it.
// So the route is found by asking the application's own layers, as its router is about to.

interface Layer {
  readonly route?: { readonly path: unknown; readonly methods: Readonly<Record<string, boolean | undefined>> };
  readonly handle: { readonly stack?: readonly Layer[] };
  /** The part of the path last matched, where `match` gives only a boolean. */
  readonly path?: string;
  match(path: string): boolean | { path: string };
}

interface Application {
  readonly _router?: Layer['handle'];
  readonly router: Layer['handle'];
  path(): string;
}

/** The pattern of the route that will answer. `path` is the whole path, as the router sees it. */
export function expressRoute(request: Request, method: string, path: string): string | undefined {
  if (request.baseUrl === '' && typeof request.route?.path === 'string' && !isCatchAll(request.route.path)) {
    return request.route.path;
  }
  const app = request.app as unknown as Application;
  const mount = app.path().replace(/\/+$/, '');
  const within = mount === '' ? path : `/${path.split('/').slice(mount.split('/').length).join('/')}`;
  try {
    const found: string[] = [];
    collect((app._router ?? app.router).stack ?? [], method.toLowerCase(), within, mount, found);
    return found.at(-1);
  } catch {
    // A parameter with a broken escape, which Express itself will answer with 400.
    return undefined;
  }
}

/** A route such as `app.all('*', …)` usually hands on to another. */
function isCatchAll(pattern: string): boolean {
  return pattern.includes('*');
}

/** Adds the patterns of the routes that match, up to the first that is no catch-all. True if it found that. */
function collect(stack: readonly Layer[], method: string, path: string, prefix: string, found: string[]): boolean {
  for (const layer of stack) {
    const { route, handle } = layer;
    if (route !== undefined) {
      const { methods } = route;
      if (!(methods[method] || methods._all || (method === 'head' && methods.get)) || !layer.match(path)) continue;
      const own = String(route.path);
      found.push(own === '/' && prefix !== '' ? prefix : prefix + own);
      if (!isCatchAll(own)) return true;
    } else if (handle.stack !== undefined) {
      const mount = matchedPart(layer, path);
      if (mount === undefined) continue;
      const rest = `/${path.slice(mount.length).replace(/^\//, '')}`;
      if (collect(handle.stack, method, rest, prefix + mountPattern(layer, mount), found)) return true;
    }
  }
  return false;
}

function matchedPart(layer: Layer, path: string): string | undefined {
  const match = layer.match(path);
  if (match === false) return undefined;
  return match === true ? layer.path : match.path;
}

const mountPatterns = new WeakMap<Layer, string>();

/** A router's mount as a pattern, in which a segment that could be anything is `:param`. One for each layer. */
function mountPattern(layer: Layer, mount: string): string {
  let pattern = mountPatterns.get(layer);
  if (pattern === undefined) {
    const segments = mount.split('/').filter(Boolean);
    const varies = (at: number): boolean => Boolean(layer.match(`/${segments.with(at, '0').join('/')}`));
    pattern = segments.map((segment, at) => (varies(at) ? '/:param' : `/${segment.toLowerCase()}`)).join('');
    mountPatterns.set(layer, pattern);
  }
  return pattern;
}
