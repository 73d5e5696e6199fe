import { generateClient } from '../../scripts/generate';
import { emitContract } from '../prisma8/contract';
import { prisma8, provider } from './environment';

export default function globalSetup(): void {
  generateClient(provider, { test: true });
  if (prisma8) emitContract();
}
