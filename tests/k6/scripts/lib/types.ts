export enum Colour {
  Red = 1,
  Green,
}
export interface Shape {
  colour: Colour;
}
export class Box<T> {
  constructor(private readonly content: T) {}
  get(): T {
    return this.content;
  }
}
