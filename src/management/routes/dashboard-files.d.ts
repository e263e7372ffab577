/** The files that ../dashboard is built into, by name. The build writes this module, so that a bundle has them too. */
export declare const dashboardFiles: ReadonlyMap<string, string>;
