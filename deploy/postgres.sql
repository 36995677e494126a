-- Run once, on an empty volume. The product's role owns one database and has no other right.
\getenv password SCANLEDGER_PASSWORD
CREATE ROLE scanledger LOGIN PASSWORD :'password';
CREATE DATABASE scanledger OWNER scanledger;
