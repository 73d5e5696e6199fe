/** For callees that tell a missing property from an `undefined` one, as the drivers and `strictUndefinedChecks` do. */
export const omitUndefined = <Fields extends object>(fields: Fields): Partial<Fields> =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>;
