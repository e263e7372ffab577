/** Makes the handle of each service, queue, table or container once. */
export class ByName<Handle, Name extends string = string> {
  readonly #handles = new Map<string, Handle>();

  constructor(private readonly make: (name: Name) => Handle) {}

  /** Names ignore case, as those of tables do. */
  readonly get = (name: Name): Handle => {
    const key = name.toLowerCase();
    const handle = this.#handles.get(key) ?? this.make(name);
    this.#handles.set(key, handle);
    return handle;
  };

  all(): Handle[] {
    return [...this.#handles.values()];
  }
}
