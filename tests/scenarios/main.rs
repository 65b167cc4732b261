//! The real binary, as an operator and a visitor meet it.

mod api;
mod cli;
mod crashes;
mod gate;
mod origins;
mod process;
