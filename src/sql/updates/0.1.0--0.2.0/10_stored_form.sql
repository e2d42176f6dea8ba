@include routines/stored_form.sql
