pub mod bodies;
pub mod databases;
pub mod desk;
pub mod formats;
pub mod helpdesk;
pub mod script;
pub mod server;
