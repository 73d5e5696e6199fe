import { createSchemaMismatchError, OrderOnceError } from '../core/errors';
import { DIALECTS } from '../dialects';
import { Admission } from '../scheduling/admission';
import type { Dialect, Session } from '../store/dialect';
import type { Driver } from '../store/driver';
import type { Table } from '../store/table';

const databases = new WeakMap<Driver, Database>();

export const getDatabase = (driver: Driver): Database =>
  databases.getOrInsertComputed(driver, () => new Database(driver));

/** The state that every `createOnce` and `createShop` on one root client shares. */
export class Database {
  readonly dialect: Dialect;
  readonly admission = new Admission();
  private readonly checkedTables = new Set<string>();

  constructor(readonly driver: Driver) {
    this.dialect = new DIALECTS[driver.provider]();
  }

  isChecked(tables: Table[]): boolean {
    return tables.every(({ name, isExternal }) => isExternal || this.checkedTables.has(name));
  }

  /** Refuses models and a server setup that would give wrong results. The first of `tables` locates our schema. */
  async checkTables(session: Session, tables: Table[]): Promise<void> {
    const ownTables = tables.filter(({ isExternal }) => !isExternal);
    const problems = ownTables.flatMap((table) => this.findModelProblem(table) ?? []);
    // If the application has its own Order, a missing Product is only a symptom.
    if (problems[0])
      throw createSchemaMismatchError(problems.find((text) => text.includes('--prefix')) ?? problems[0]);
    const problem = await session.findSetupProblem(ownTables);
    if (problem) throw new OrderOnceError('schema_mismatch', problem);
    for (const { name } of ownTables) this.checkedTables.add(name);
  }

  private findModelProblem(table: Table): string | undefined {
    const model = this.driver.models.get(table.name);
    if (!model) return `The Prisma client has no model ${table.name}.`;
    const missingNames = table.columns.map(({ name }) => name).filter((name) => !model.fields.has(name));
    if (missingNames.length === 0) return undefined;
    const problem = `The Prisma client's model ${table.name} has no ${missingNames.join(', ')}.`;
    if (!table.extensible) return problem;
    return (
      `${problem} If that model is the application's own, give the shop other names with ` +
      "`npx orderonce init --prefix Shop` and `createShop({ prefix: 'Shop' })`."
    );
  }
}
