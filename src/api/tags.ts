/** Labels to find an instance by, such as `{ customer: "c-17" }`. */
export type Tags = Readonly<Record<string, string>>;
