import type { ReactNode } from 'react';

const DRAWINGS: Record<string, string> = {
  BEANS: 'M21 10h22v7l4 9v28H17V26l4-9zM21 17h22M32 31c-8 3-8 13 0 16 8-3 8-13 0-16zm0 0c-3 6 3 10 0 16',
  DRIPPER: 'M10 17h38L35 42H23zM15 48h28M25 42v6M33 42v6M45 23h5c7 0 5 12-3 12h-8M23 23l3 13M35 23l-3 13',
  KETTLE: 'M23 24h20l4 26H19zM28 24c0-5 10-5 10 0M33 20v-5M20 45C6 45 18 22 5 22M44 28h9l6 16',
  MUG: 'M15 25h29v20a8 8 0 0 1-8 8H23a8 8 0 0 1-8-8zM44 30h3c9 0 9 14 0 14h-3M25 18c-4-4 4-5 0-9M34 18c-4-4 4-5 0-9',
};

export function Picture({ sku }: { sku: string }): ReactNode {
  return (
    <svg className="picture" viewBox="0 0 64 64" aria-hidden="true">
      <path d={DRAWINGS[sku] ?? 'M14 20h36v30H14zM14 28h36'} />
    </svg>
  );
}
