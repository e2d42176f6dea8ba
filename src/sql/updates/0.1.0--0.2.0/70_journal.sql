@include routines/journal_images.sql
