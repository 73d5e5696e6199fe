import type { Dialect } from '../store/dialect';
import type { Provider } from '../store/driver';
import { MysqlDialect } from './mysql/dialect';
import { PostgresqlDialect } from './postgresql/dialect';
import { SqlServerDialect } from './sqlserver/dialect';

/** store/driver.ts lists the steps to add a database. */
export const DIALECTS: Record<Provider, new () => Dialect> = {
  postgresql: PostgresqlDialect,
  mysql: MysqlDialect,
  sqlserver: SqlServerDialect,
};
