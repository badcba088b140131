import { Options } from 'k6/options';
import type { Response } from 'k6/http';
import legacy, { ping } from './lib/legacy.js';
import * as everything from './lib/legacy.js';
import { URL, report } from './lib/report.js';
import { Box, Colour, Shape } from './lib/types.ts';

export const options: Options = { vus: 2, iterations: 2 };

export default function (): void {
  const shape = { colour: Colour.Green } satisfies Shape;
  report('values', shape.colour, Colour[1], new Box<string>(__ENV.GREETING).get(), ping(URL), legacy.names, everything.names);
}
