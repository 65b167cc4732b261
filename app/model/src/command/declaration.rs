//! What is said once about each command, for the API, the command line and the console to follow.

use crate::Role;

#[derive(Debug, Clone, Copy)]
pub struct Declaration {
    pub role: Role,
    pub method: &'static str,
    /// Under `/api/v1`, with at most one parameter in braces.
    pub path: &'static str,
    pub summary: &'static str,
}

/// Makes `Command` and `CommandKind` from one list, so that their variants are in the same order.
macro_rules! commands {
    ($(
        $(#[$meta:meta])* $variant:ident $fields:tt
            = $name:literal, $role:ident, $method:ident $path:literal, $summary:literal;
    )+) => {
        /// Every change that a caller can ask for.
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        pub enum Command {
            $($(#[$meta])* $variant $fields,)+
        }

        $crate::words::words! {
            /// A command without its fields. Its word names its form, and names it in `purgeboard call`.
            pub enum CommandKind {
                $($variant = $name,)+
            }
        }

        impl Command {
            pub const fn kind(&self) -> CommandKind {
                match self {
                    $(Self::$variant { .. } => CommandKind::$variant,)+
                }
            }
        }

        impl CommandKind {
            pub const fn declaration(self) -> Declaration {
                match self {
                    $(Self::$variant => Declaration {
                        role: Role::$role,
                        method: stringify!($method),
                        path: $path,
                        summary: $summary,
                    },)+
                }
            }
        }
    };
}

pub(super) use commands;
