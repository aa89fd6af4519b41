//! Loading in every kind of ROCm install, and the commands that explain and make one.

mod bundle;
mod doctor;
mod faults;
mod install;
mod other_client;
mod table;
