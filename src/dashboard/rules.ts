import type { Controls } from '../http/controls.js';
import type { RuleDescription } from '../http/rules/describe.js';

/** A rule that the page shows. */
export interface ShownRule extends RuleDescription {
  /** It stays the same through a reload, as long as the rule keeps its name and its middleware keeps its place. */
  readonly id: string;
  /** The rule's name, after its middleware's if there are several. */
  readonly label: string;
  readonly hasTiers: boolean;
  readonly middleware: Controls;
}

/** The rules as they are now. A framework can add a route's rules after the page is made. */
export function rulesOf(middlewares: readonly Controls[]): ShownRule[] {
  return middlewares.flatMap((middleware, place) => {
    const { name, rules } = middleware.describe();
    return rules.map((rule) => {
      const label = middlewares.length > 1 && name !== rule.name ? `${name}: ${rule.name}` : rule.name;
      return { ...rule, id: `${place}/${rule.name}`, label, hasTiers: Object.keys(rule.tiers).length > 0, middleware };
    });
  });
}

/** Finds a middleware's rule by its name, quickly enough for every request. */
export function ruleFinder(middlewares: readonly Controls[], owner: Controls): (name: string) => ShownRule {
  const byName = new Map<string, ShownRule>();
  return (name) => {
    if (!byName.has(name)) {
      for (const rule of rulesOf(middlewares)) if (rule.middleware === owner) byName.set(rule.name, rule);
    }
    return byName.get(name) as ShownRule;
  };
}
