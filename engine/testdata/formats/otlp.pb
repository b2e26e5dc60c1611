
	€Róc¿Ÿ,WARN*
slow