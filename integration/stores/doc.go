// Package stores tests mr's real processes against real servers: HDFS, S3, PostgreSQL and MariaDB.
//
// That takes the build tag "services", and the servers of scripts/services. Without the tag, only
// what local files and SQLite can show is run.
package stores
