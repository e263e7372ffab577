// p-limit is an ES module, which Jest cannot load. The build puts its code into this module, so import it from here.
export { default as pLimit, type LimitFunction } from "p-limit";
