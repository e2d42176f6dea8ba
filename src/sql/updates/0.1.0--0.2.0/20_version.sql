@include routines/version.sql
