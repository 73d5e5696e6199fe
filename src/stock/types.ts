// Read from the types that every generated client attaches to its models, as `Prisma.Payload` does.
import type { Prisma8ClientLike } from '../prisma/types';

interface ModelTypes {
  payload: { scalars: object };
  fields: object;
  operations: { findUnique: { args: { where: unknown } } };
}

type TypesOf<Client, Model> = Client[Model & keyof Client] extends {
  [key: symbol]: { types: infer Types extends ModelTypes };
}
  ? Types
  : never;

type FieldOfType<Client, Model, Type, Fields = TypesOf<Client, Model>['fields']> = string &
  { [Name in keyof Fields]: Fields[Name] extends { typeName: Type } ? Name : never }[keyof Fields];

type DelegateName<Client> = string &
  { [Name in keyof Client]: Client[Name] extends { findUnique: unknown } ? Name : never }[keyof Client];

/** Prisma 8's collections, from every namespace, as pairs of a model's name and its row. */
type Collections<Client> = Client extends Prisma8ClientLike
  ? {
      [Space in keyof Client['orm']]: {
        [Name in keyof Client['orm'][Space] & string]: Client['orm'][Space][Name] extends {
          all(): PromiseLike<(infer Row)[]>;
        }
          ? [Uncapitalize<Name>, Row]
          : never;
      }[keyof Client['orm'][Space] & string];
    }[keyof Client['orm']]
  : never;

type RowOf<Client, Model> = Client extends Prisma8ClientLike
  ? Extract<Collections<Client>, [Model, unknown]>[1]
  : TypesOf<Client, Model>['payload']['scalars'];

/** Prisma 8's types do not tell an integer from a float, or a unique field from another. The first call checks those. */
type FieldOfValue<Row, Value> = string &
  { [Name in keyof Row]: NonNullable<Row[Name]> extends Value ? Name : never }[keyof Row];

/** The client's models, named as in Prisma 7's `prisma.product`. */
export type ModelName<Client> = Client extends Prisma8ClientLike
  ? string & Extract<Collections<Client>, [unknown, unknown]>[0]
  : DelegateName<Client>;

export type FieldValue<Client, Model, Name, Row = RowOf<Client, Model>> = NonNullable<Row[Name & keyof Row]>;

type IfUnique<Client, Model, Name> = Name extends string
  ? Record<Name, FieldValue<Client, Model, Name>> extends TypesOf<
      Client,
      Model
    >['operations']['findUnique']['args']['where']
    ? Name
    : never
  : never;

/** The fields that name one row by themselves. */
export type KeyName<Client, Model> = Client extends Prisma8ClientLike
  ? FieldOfValue<RowOf<Client, Model>, number | bigint | string>
  : IfUnique<Client, Model, FieldOfType<Client, Model, 'Int' | 'BigInt' | 'String'>>;

export type ColumnName<Client, Model> = Client extends Prisma8ClientLike
  ? FieldOfValue<RowOf<Client, Model>, number | bigint>
  : FieldOfType<Client, Model, 'Int' | 'BigInt'>;
