/**
 * Makes `instanceof` accept instances from every copy of a class. An application that uses both `import` and `require`
 * loads the package twice. Code that meets an instance from the other copy must not read its `#private` members.
 */
export function brand(type: abstract new (...parameters: never[]) => object, name: string): void {
  const mark = Symbol.for(`headgate.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A subclass inherits this method, and must not accept every instance of its parent.
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && mark in value;
    },
  });
}
