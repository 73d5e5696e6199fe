/** Returns the path of a package that only `startTestDatabase` needs, and that orderonce therefore does not install. */
export function resolvePackage(label: string, name: string, version: string): string {
  try {
    return require.resolve(name);
  } catch (cause) {
    throw new Error(
      `startTestDatabase needs ${label}, which is not installed. Run: npm install --save-dev ${name}@${version}`,
      { cause },
    );
  }
}
