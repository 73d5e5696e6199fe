import { existsSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

const readProse = (path: string): string => readFileSync(path, 'utf8').replace(/^ *```[^]*?^ *```/gm, '');

/** The anchors that GitHub gives a page's headings. */
const listAnchors = (path: string): string[] =>
  Array.from(readProse(path).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** Returns an error for each relative link of `page` whose file or heading does not exist. */
export function findBrokenLinks(page: string): string[] {
  const path = resolve(__dirname, '../..', page);
  const links = readProse(path).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g);
  return [...links].flatMap(([link, file, anchor]) => {
    const target = file ? resolve(dirname(path), file) : path;
    return existsSync(target) && (!anchor || listAnchors(target).includes(anchor))
      ? []
      : `${page}: broken link ${link.slice(1)}`;
  });
}
