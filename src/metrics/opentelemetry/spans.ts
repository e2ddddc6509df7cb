import { type Attributes, context, createContextKey, type Span, trace } from '@opentelemetry/api';
import type { RequestEvent } from '../../http/events.js';
import type { Decision } from '../../limiter/decision.js';
import { isMiddleware, type Source } from '../sources.js';

/** Under this key, OpenTelemetry's HTTP instrumentation keeps the span of the request that is being served. */
const RPC_METADATA = createContextKey('OpenTelemetry SDK Context Key RPC_METADATA');

/** The spans that show a refusal. A later decision in the same span must not hide it. */
const refusedSpans = new WeakSet<Span>();

/** Puts the decisions of `source` on spans. Returns the function that stops that. */
export function markSpans(source: Source): () => void {
  if (isMiddleware(source)) return source.on('decision', markRequest);
  return source.on('decision', ({ decision }) => mark(trace.getActiveSpan(), decision.name, decision));
}

function markRequest(event: RequestEvent): void {
  const span = requestSpan();
  if (!span?.isRecording()) return;
  mark(span, event.name, event.decision);
  const shadows = event.rules.filter(({ shadow, allowed }) => shadow && !allowed).map(({ name }) => name);
  if (shadows.length > 0) span.setAttribute('headgate.shadow_refused', shadows);
}

/** A framework's instrumentation gives each middleware a span of its own, so the active span may not be the request's. */
function requestSpan(): Span | undefined {
  const metadata = context.active().getValue(RPC_METADATA) as { span?: Span } | undefined;
  return metadata?.span ?? trace.getActiveSpan();
}

/** Only names from the configuration go on a span. A key, an id or an address never does. */
function mark(
  span: Span | undefined,
  limiter: string,
  decision: Pick<Decision, 'name' | 'allowed' | 'degraded' | 'reason'>,
): void {
  if (!span?.isRecording() || refusedSpans.has(span)) return;
  const attributes: Attributes = {
    'headgate.limiter': limiter,
    'headgate.rule': decision.name,
    'headgate.result': decision.allowed ? 'allowed' : 'refused',
    'headgate.degraded': decision.degraded,
  };
  if (!decision.allowed) {
    attributes['headgate.reason'] = decision.reason;
    refusedSpans.add(span);
  }
  span.setAttributes(attributes);
}
