/** Makes the value on first use. Each Azure SDK takes over 100 ms to load, and many processes need only some. */
export function lazy<Value extends object>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => (value ??= make());
}
