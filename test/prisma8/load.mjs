export { default as postgres } from '@prisma/orm-postgres/runtime';
export { contractFromJson } from '@prisma/orm-postgres/static';
