/** The text of each file in ../dashboard, by name. The build writes this module, so that a bundle has them too. */
export declare const dashboardFiles: ReadonlyMap<string, string>;
