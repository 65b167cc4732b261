/** Each member's name, by the value of their `session` cookie. */
export const sessions = new Map();
