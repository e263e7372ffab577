export interface Bulk {}
