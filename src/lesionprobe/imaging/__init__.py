"""Images and masks, from the files that users have to checked stores."""
