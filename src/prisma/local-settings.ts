// On PostgreSQL a local setting lasts until the outermost transaction ends. A `$transaction` that becomes a
// savepoint must still end its own, or one query's `app.bypass_rls` would apply to the rest of the request.
import type { Executor } from '../store/executor';

const SET_CONFIG = /\bset_config\s*\(\s*(?:'(?<name>[^']+)'|\$(?<position>\d+))/gi;
const SET_LOCAL = /\bSET\s+LOCAL\s+(?<name>ROLE\b|[\w."]+(?=\s*=|\s+TO\b))/gi;

/** The names of the settings that a raw statement changes. */
export function findSettingNames(query: string, getValues: () => readonly unknown[]): string[] {
  return [...query.matchAll(SET_CONFIG), ...query.matchAll(SET_LOCAL)].map(({ groups }) => {
    const name = groups!.name ?? getValues()[Number(groups!.position) - 1];
    return String(name).replaceAll('"', '').toLowerCase();
  });
}

/** The values that settings had before one savepoint changed them. Null is a setting that was never set. */
export class SavedSettings extends Map<string, string | null> {
  async save(executor: Executor, names: string[]): Promise<void> {
    for (const name of names) {
      if (this.has(name)) continue;
      const sql = 'SELECT current_setting($1, true) AS value';
      const [row] = await executor.query<{ value: string | null }>(sql, [name]);
      this.set(name, row!.value);
    }
  }

  async restore(executor: Executor): Promise<void> {
    const sql = 'SELECT set_config($1, $2, true) WHERE current_setting($1, true) IS DISTINCT FROM $2';
    for (const entry of [...this].toReversed()) await executor.query(sql, entry);
  }
}
