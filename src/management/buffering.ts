/** On a request whose caller will get nothing of the response until it has ended. */
export const BUFFERED_HEADER = "x-perdure-buffered";
