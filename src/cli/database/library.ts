import { isOrderOnceError } from '../../core/errors';
import { createOnce, type Once } from '../../once/once';
import { createShop, type Shop } from '../../shop/shop';
import { CliError } from '../command';
import type { ProjectOptions } from '../project/discovery';
import { loadProject } from '../project/project';
import { findShopPrefix } from '../schema/parts';
import { withDatabase } from './connect';

export interface Library {
  once: Once<unknown>;
  /** Both are `undefined` if the schema lacks the shop's models. */
  shop: Shop<unknown> | undefined;
  shopPrefix: string | undefined;
}

/** Calls `work` with the library's API on the project's database. */
export async function withLibrary<Result>(
  options: ProjectOptions,
  work: (library: Library) => Promise<Result>,
): Promise<Result> {
  const project = await loadProject(options);
  const shopPrefix = findShopPrefix(project);
  return withDatabase(project, async (onceOptions) => {
    const once = createOnce(onceOptions);
    const shop = shopPrefix === undefined ? undefined : createShop({ once, prefix: shopPrefix || undefined });
    try {
      return await work({ once, shop, shopPrefix } as Library);
    } catch (error) {
      // The library validates the arguments that a command passes through, such as a cursor.
      if (isOrderOnceError(error) && error.code === 'invalid_input')
        throw new CliError('usage', error.message);
      throw error;
    }
  });
}
