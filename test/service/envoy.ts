import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { parse } from 'yaml';
import { send, serverFor } from './support.js';

const ALWAYS_SENT = [{ exact: 'host' }, { exact: 'authorization' }];

function pick(headers, patterns) {
  const matches = (name) => patterns.some(({ exact, prefix }) => (prefix ? name.startsWith(prefix) : name === exact));
  return Object.fromEntries(Object.entries(headers).filter(([name]) => matches(name)));
}

/**
 * Stands in for Envoy, which neither Debian nor conda-forge has. It follows the documented behaviour of the HTTP
 * ext_authz filter, with the settings in the shipped envoy.yaml. It cannot show that Envoy accepts that file.
 */
export function envoyStandIn({ service, application, token = '' }) {
  const [listener] = parse(readFileSync('deploy/envoy/envoy.yaml', 'utf8')).static_resources.listeners;
  const filter = listener.filter_chains[0].filters[0].typed_config.http_filters[0].typed_config;
  const { path_prefix, authorization_request, authorization_response } = filter.http_service;

  function ask({ method, url, headers, socket }) {
    const sent = { ...pick(headers, [...ALWAYS_SENT, ...filter.allowed_headers.patterns]), 'content-length': 0 };
    for (const { key, value } of authorization_request.headers_to_add) {
      const address = value.replace('%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%', socket.remoteAddress);
      sent[key] = key === 'headgate-token' ? token : address;
    }
    return send(service, { method, path: path_prefix + url, headers: sent });
  }

  return serverFor(async (request, response) => {
    const body = (await buffer(request)).toString();
    const verdict = await ask(request);
    if (verdict.status >= 500) return response.writeHead(503).end();
    if (verdict.status !== 200) return response.writeHead(verdict.status, verdict.headers).end(verdict.text);
    const { method, url: path, headers } = request;
    const answer = await send(application, { method, path, headers, body });
    const added = pick(verdict.headers, authorization_response.allowed_client_headers_on_success.patterns);
    return response.writeHead(answer.status, added).end(answer.text);
  });
}
