import { join } from 'node:path';

/** Where `npm start` stores its data for `npm run studio`. */
export const DATA_DIR: string = process.env.DEMO_DATA_DIR || join(__dirname, '../../.data/demo');
