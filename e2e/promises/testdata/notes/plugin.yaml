name: notes
