// Prisma 8 reserves the suffix `_check` for constraints of its own, and appends a hash of the expression to a name.

/** The name under which a Prisma 8 contract declares one of our CHECK constraints. */
export const toContractCheckName = (name: string): string => name.replace(/_check$/, '_chk');

/** The name that our migrations use for a constraint in the database. */
export const toMigrationConstraintName = (name: string): string => name.replace(/_chk_[\da-f]{8}$/, '_check');
