/**
 * renewal-thread-main.ts with all that it imports, as one script. The build writes this module, since a bundled app
 * has no file that a thread could load without also running the app.
 */
export declare const source: string;
